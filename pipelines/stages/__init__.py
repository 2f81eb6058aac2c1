"""The DVC stages. Each module is thin, and what it imports is what its fingerprint covers."""
