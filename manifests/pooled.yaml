# Pooled priors against the paper's method, for S4 on PySM's d1 and s1. Needs `sigmar templates d1 s1`.
format: 1
name: pooled
seed: 2
realizations: 24
cosmology: {preset: planck2015, r: 0}
instrument: {preset: alonso_s4}
survey:
  nside: 256
  footprint: {kind: cleanest, area_deg2: 4000}
sky: {foregrounds: [d1, s1], lensing_residual: 0.25}
cleaning: {method: bayesian}
inference: {method: bandpowers, estimator: scalar_b, ell_min: 30, ell_max: 300}
sweep:
  - {cleaning.priors: [pooled], cleaning.nside_beta: [16, 32]}
  - {cleaning.priors: [fixed], cleaning.nside_beta: [4, 8, 16]}
