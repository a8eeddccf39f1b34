"""Failures in Rollyard's own scenes, whose families are written against stages."""
