version: 1
name: library
dimension_weights: {planning: 0.5}
