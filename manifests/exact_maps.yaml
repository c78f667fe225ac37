# The exact likelihood of simulated maps, with bandpowers and Wiener-filtered E and B of the first.
format: 1
name: exact-maps
seed: 1
realizations: 20
cosmology: {preset: wmap7, r: 0.12}
instrument: {preset: spider_like}
survey:
  nside: 32
  footprint: {kind: cap, f_sky: 0.08}
sky: {foregrounds: []}
cleaning: {method: none, stokes: TQU}
inference:
  method: exact
  ell_min: patch
  qml: {edges: [10, 25, 40, 55, 70]}
  wiener: true
