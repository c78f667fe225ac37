# Alonso et al. 2017, Fig. 11: index posteriors with and without the volume prior.
format: 1
name: alonso2017-fig11
seed: 1
cosmology: {preset: planck2015, r: 0}
instrument: {preset: alonso_s4}
survey:
  nside: 256
  footprint: {kind: cleanest, area_deg2: 16000}
  full_depth_splits: true
sky:
  foregrounds: builtin                     # real templates: --set 'sky.foregrounds=[d1,s1]'
cleaning:
  nside_beta: 16
  priors: fixed
  index_priors: {temp_d: {sigma: 0.5}}
inference: {method: bandpowers, estimator: scalar_b, ell_min: 30}
sweep:
  cleaning.volume_prior: [false, true]
