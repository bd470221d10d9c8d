"""Boards as text and pictures, and the two ways to play by hand."""
