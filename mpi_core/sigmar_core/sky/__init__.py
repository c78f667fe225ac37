"""What is on the sky, and which part of it a survey sees."""
