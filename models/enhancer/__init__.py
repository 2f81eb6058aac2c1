"""The cross-domain enhancer: a ControlNet that redraws colour and normal views at twice their size."""
