"""A run: its plan, its steps under the lease, and what must hold before it is confirmed."""
