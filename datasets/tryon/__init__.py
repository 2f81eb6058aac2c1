"""People and garments: real sets, generated figures, and what a try-on model is given of them."""
