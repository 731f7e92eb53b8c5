"""Scoring and calibrating on the validation split."""
