"""TryOnDiffusion: Parallel-UNets, an Efficient-UNet, and their cascade."""
