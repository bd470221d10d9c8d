"""Evaluation on whole games: playing deals, judging the games, and explaining the losses."""
