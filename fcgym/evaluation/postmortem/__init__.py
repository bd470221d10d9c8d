"""One game as a page: where it was lost, and how it could have been won."""
