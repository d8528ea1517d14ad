"""NIR as text: Mesa's print format, with what it takes to parse back."""
