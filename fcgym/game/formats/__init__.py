"""Boards, moves and lists of deals as people write them: a file for each format."""
