extends: recipe
description: >
  The whole recipe on generated English and German, with tiny models and warm starts.
  It shows the mechanics. Its scores say nothing about quality on real text.

parameters:
  pairs: 5000
  test_size: 150
  steps_from_scratch: 700
  steps_from_warm_start: 250

  bitext: ${steps.data}/crawl
  trusted: ${steps.data}/trusted
  mono: ${steps.data}/mono.de
  dev_second: paraphrased@orig-en=${steps.data}/dev-paraphrased.de
  test_second: paraphrased@orig-en=${steps.data}/test-paraphrased.de
  langid:
    langid-text: {en: "${steps.data}/trusted.en", de: "${steps.data}/trusted.de"}

  vocab_size: 800
  nbest: 20
  lm_order: 4
  lm: {estimator: embedded}  # The result is then the same whether or not lmplz is installed.
  reverse_data: ${steps.clean-ids}
  training: {preset: tiny, batch-tokens: 600, max-steps: "${steps_from_scratch}"}
  cds_training: {init: "${steps.bitext}", max-steps: "${steps_from_warm_start}", warmup: 30}
  bt_training: {init: "${steps.cds}", max-steps: "${steps_from_warm_start}", warmup: 30}
  tuning: {epochs: 2}
  backtranslation: {beam: 1, sample: 3000}
  forward_translation: {beam: 1, sample: 2000}
  resources: {cpus: 0.5, memory: 1500Mi}
  model_resources: ${resources}

steps:
  data:
    command: demo-data
    options: {pairs: "${pairs}", test-size: "${test_size}"}
  dev:
    command: join
    options: ["${languages}", forward: "${steps.data}/dev-ende", reverse: "${steps.data}/dev-deen"]
  test:
    command: join
    options: ["${languages}", forward: "${steps.data}/test-ende", reverse: "${steps.data}/test-deen"]
