"""An evaluation as tables, charts and a page."""
