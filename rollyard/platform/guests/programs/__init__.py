"""What runs in a guest's own process.

That may be another Python, from 3.8 on, with another NumPy and no Rollyard. So nothing here
imports Rollyard, and these files import each other by their plain names.
"""
