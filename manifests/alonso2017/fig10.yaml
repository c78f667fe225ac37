# Alonso et al. 2017, Fig. 10: chains of the Gibbs sampler and of Metropolis on the marginal.
format: 1
name: alonso2017-fig10
seed: 1
cosmology: {preset: planck2015, r: 0}
instrument: {preset: alonso_s3}
survey:
  nside: 64
  footprint: {kind: cleanest, area_deg2: 4000}
  full_depth_splits: true
sky:
  foregrounds: builtin                     # real templates: --set 'sky.foregrounds=[d1,s1]'
cleaning:
  nside_beta: 4
  steps: 5000
  priors: fixed
  index_priors: {temp_d: {sigma: 0.5}}
inference: {method: bandpowers, estimator: scalar_b, ell_min: 30}
sweep:
  cleaning.integrator: [gibbs, metropolis]
