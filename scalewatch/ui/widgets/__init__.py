"""The widgets that the dashboard and the sheets share."""
