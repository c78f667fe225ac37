# Alonso et al. 2017, Fig. 2: Fisher forecasts against the lowest multipole and against the area.
format: 1
name: alonso2017-fig2
cosmology: {preset: planck2015, r: 0}
instrument: {preset: alonso_s4}
survey:
  footprint: {kind: cleanest, f_sky: 0.1}
  hold: time
sky: {lensing_residual: auto}
cleaning:
  fit_indices: false
  priors: fixed
  index_priors: {temp_d: {mean: 20.9}}
inference: {method: fisher, ell_min: 30, ell_max: 511}
sweep:
  - instrument: &instruments [{preset: alonso_s3}, {preset: alonso_s3, without_ghz: [353]}, {preset: alonso_s4}]
    sky.lensing_residual: [auto, 1]
    inference.ell_min: [2, 3, 5, 7, 10, 15, 20, 25, 35, 40, 50, 60, 70, 85, 100, 120]
  - instrument: *instruments
    sky.lensing_residual: [auto, 1]
    survey.footprint.f_sky: [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5]
