"""Running pipelines, as the service sees them: their settings, their watchdogs and their subscribers."""
