"""Pictures, explanations and pages made from results."""
