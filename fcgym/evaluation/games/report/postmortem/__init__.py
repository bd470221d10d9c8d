"""Games as a page: where each was lost, and how it could have been won."""
