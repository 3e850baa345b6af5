"""Events and labels that come over HTTP, as a source."""
