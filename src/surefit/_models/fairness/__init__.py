"""Rules of decision that treat groups alike."""
