# Whatever init_from holds.
architecture: null
