"""The papers' measures of quality."""
