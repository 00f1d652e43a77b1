"""Keep one of each group of similar columns (`CoreSelector`) or rows (`deduplicate`)."""
