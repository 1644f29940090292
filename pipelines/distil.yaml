description: >
  Trains one model on a tuned system's translations, and reports how much of the system's gain this
  student keeps and how much faster it is.

# A parameter without a value must be set.
parameters:
  system:          # the teacher, such as OUT/system of the pipeline `tune`
  mono:            # text in the source language, for the teacher to translate
  test:            # a test set's source text, which the teacher was not tuned on
  ref:             # its references, as NAME[@SUBSET]=PATH

  method: finetune # or train, which starts from nothing and needs `languages`
  start: ${system} # the model to fine-tune; a system stands for its decoder's model
  languages: {}    # {src-lang: en, tgt-lang: de}, if the system does not record them
  bitext: []       # real corpora to train on as well
  training: {}     # options of finetune or train, such as {epochs: 3}
  translation: {}  # options of backtranslate, such as {sample: 100000}
  langid: {}
  server: {}       # {endpoint: URL}, for a teacher that decodes with an LLM
  metric: bleu
  beam: 4          # the student's
  compute: {}
  shards: 1
  model_resources: {gpus: 1, cpus: 4, memory: 16Gi}
  training_resources: ${model_resources}
  kubernetes: {}

  held_out: {exclude-text: ["${test}", "${ref}"]}
  methods:
    finetune: {model: "${start}"}
    train: {epochs: 10}

defaults:
  kubernetes: ${kubernetes}

steps:
  picks:
    command: backtranslate
    options:
      - ${compute}
      - ${languages}
      - ${langid}
      - ${server}
      - ${held_out}
      - {model: "${system}", mono: "${mono}", forward: true}
      - ${translation}
    shards: ${shards}
    resources: ${model_resources}
  student:
    command: ${method}
    options:
      - ${compute}
      - ${languages}
      - ${held_out}
      - {data: ["${steps.picks}", "${bitext}"], no-oversample: true}
      - ${methods.${method}}
      - ${training}
    resources: ${training_resources}
  ctranslate2:
    command: distil export
    options: {model: "${steps.student}"}
  report:
    command: distil report
    options:
      - ${compute}
      - ${server}
      - teacher: ${system}
        student: ${steps.student}
        src: ${test}
        ref: ${ref}
        metric: ${metric}
        beam: ${beam}
    resources: ${model_resources}
    show: report.txt
