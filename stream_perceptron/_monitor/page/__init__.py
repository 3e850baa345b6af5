"""The status page: static files, which ask /status and /explain for all that they show."""
