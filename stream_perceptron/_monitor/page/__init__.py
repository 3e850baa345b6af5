"""The status page: static files, which ask the JSON routes for all that they show."""

SCRIPTS = ("page.js", "parts.js", "chart.js", "try.js", "review.js")
