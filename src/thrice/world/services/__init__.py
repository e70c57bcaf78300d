"""The bundled services, one per module. `thrice.world.kit.SERVICES` resolves them by name."""
