"""The dashboard's web server and API."""
