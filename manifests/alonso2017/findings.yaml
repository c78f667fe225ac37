# The findings of Alonso et al. 2017 at 4000 deg², on ensembles: 1/f noise, two dust components, AME and NILC.
format: 1
name: alonso2017-findings
seed: 1
realizations: 8
cosmology: {preset: planck2015, r: 0}
instrument: {preset: alonso_s4}
survey:
  nside: 256
  footprint: {kind: cleanest, area_deg2: 4000}
  full_depth_splits: true                  # as in the paper: twice the observing time
sky:
  foregrounds: builtin                     # real templates: --set 'sky.foregrounds=[d1,s1]'
  lensing_residual: 0.25
cleaning:
  nside_beta: 16
  priors: fixed
  index_priors: {temp_d: {sigma: 0.5}}   # the paper's
inference: {method: bandpowers, estimator: scalar_b, ell_min: 30, ell_max: 300}
sweep:
  - {instrument.ell_knee: [0, 50, 100]}
  - {sky.dust_components: [2]}
  - {sky.ame_polarization: [0.02]}
  - &s3 {instrument.preset: [alonso_s3], sky.lensing_residual: [0.75], cleaning.nside_beta: [4]}
  - {<<: *s3, instrument.ell_knee: [50, 100]}
  - {<<: *s3, sky.dust_components: [2]}
  - {<<: *s3, sky.ame_polarization: [0.02]}
  - {instrument.preset: [alonso_s3], sky.lensing_residual: [0.75], cleaning: [{method: nilc}]}
  # Beyond the paper: the same AME with pooled priors, and fitted.
  - {sky.ame_polarization: [0.02], cleaning: [{priors: pooled}, {priors: pooled, model: [synchrotron, dust, ame]}]}
