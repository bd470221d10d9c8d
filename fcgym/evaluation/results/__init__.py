"""What all kinds of result share: scores, intervals, seeds, tables, charts and the page."""
