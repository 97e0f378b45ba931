"""Dialogs and secondary views, each imported when it is first opened."""
