"""Everything that talks to, or knows about, a Kestra server."""
