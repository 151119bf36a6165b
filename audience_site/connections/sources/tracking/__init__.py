"""The tracking API, which speaks the protocol of Segment."""
