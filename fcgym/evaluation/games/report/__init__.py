"""Shows an evaluation: tables, charts, the HTML report, and post-mortems of single games."""
