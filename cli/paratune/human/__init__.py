"""Work done by people: paraphrasing references, and rating translations."""
