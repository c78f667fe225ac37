# Alonso et al. 2017, Table 1: all 164 simulations.
format: 1
name: alonso2017-table1
seed: 1
realizations: 1
keep: results                              # their maps would take 15 GB
cosmology: {preset: planck2015, r: 0}
instrument: {preset: alonso_s4}
survey:
  nside: 256
  footprint: {kind: cleanest, area_deg2: 4000}
  full_depth_splits: true                  # as in the paper: twice the observing time
  hold: time
sky:
  foregrounds: builtin                     # real templates: --set 'sky.foregrounds=[d1,s1]'
  small_scales: true
  lensing: remap
  lensing_residual: auto
cleaning:
  nside_beta: 16
  priors: fixed
  index_priors: {temp_d: {sigma: 0.5}}   # the paper's
inference: {method: bandpowers, estimator: scalar_b, ell_min: 30, ell_max: 300}
sweep:
  - &s3
    instrument.preset: [alonso_s3]
    sky.lensing_residual: [auto, 1]
    survey.footprint.area_deg2: [2000, 4000, 8000, 16000]
    cleaning.nside_beta: [4, 8, 16]
  - &s4
    <<: *s3
    instrument.preset: [alonso_s4]
    cleaning.nside_beta: [8, 16, 32]
  - {<<: *s3, sky.dust_components: [2]}
  - {<<: *s4, sky.dust_components: [2]}
  - {<<: *s3, sky.ame_polarization: [0.02]}
  - {<<: *s4, sky.ame_polarization: [0.02]}
  - {<<: *s3, instrument.ell_knee: [50, 100], sky.lensing_residual: [auto], survey.footprint.area_deg2: [4000]}
  - {<<: *s4, instrument.ell_knee: [50, 100], sky.lensing_residual: [auto], survey.footprint.area_deg2: [4000]}
  - instrument.preset: [alonso_s3]
    survey.footprint.area_deg2: [2000, 4000, 8000, 16000]
    cleaning: [{method: nilc, bandwidth: 1.5}, {method: nilc, bandwidth: 2}]
