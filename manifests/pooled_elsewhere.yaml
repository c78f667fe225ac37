# Pooled priors against the paper's method on skies that they were not developed on.
# Needs `sigmar templates d1 d2 s1`.
format: 1
name: pooled-elsewhere
seed: 3
realizations: 8
instrument: {preset: alonso_s4}
survey:
  nside: 128
  footprint: {kind: cleanest, area_deg2: 4000}
  hold: time
sky: {foregrounds: [d1, s1], lensing_residual: 0.25}
cleaning: {method: bayesian, nside_beta: 16}
inference: {method: bandpowers, estimator: scalar_b, ell_min: 30, ell_max: 250}
sweep:
  - &both {cleaning.priors: [fixed, pooled], sky.foregrounds: [[d2, s1]]}
  - {<<: *both, sky.foregrounds: [builtin], sky.galaxy_seed: [1, 2]}
  - {<<: *both, sky.foregrounds: [[d1, s1]], survey.footprint.area_deg2: [2000, 16000]}
  - {<<: *both, sky.foregrounds: [builtin], sky.complexity: [high]}
  - {<<: *both, sky.foregrounds: [[d1, s1]], sky.dust_components: [2]}
  - {<<: *both, sky.foregrounds: [[d1, s1], builtin], sky.ame_polarization: [0.02]}
  - {<<: *both, sky.foregrounds: [[d1, s1]], instrument.preset: [alonso_s3], sky.lensing_residual: [0.75]}
