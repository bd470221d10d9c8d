"""Boards, moves and lists of deals as people write them, with a module for each format."""
