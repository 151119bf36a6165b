"""From a table and the options to an `ImportPlan`: who each row is about, and what each column becomes."""
