"""What any long-running program needs: its environment, logs, retries and a way to stop."""
