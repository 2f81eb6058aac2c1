"""The comparison of meshers, from true, corrupted and generated views."""
