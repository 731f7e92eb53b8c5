"""Grasps that clear their neighbours, and the lock on the selected animal."""
