description: >
  Tunes a reranker for a model that you have, and exports both as one system. Its scores on the dev
  set flatter it, since it was tuned there. Read its cross-validated verdict, or add test_sets.

# A parameter without a value must be set.
parameters:
  model:
  dev:            # the source text
  tune_on:        # the reference to tune on, as NAME[@SUBSET]=PATH
  standard: []    # the usual reference, even if it is tune_on: BLEU and chrF keep to its length
  also_score: []  # the dev set's other references
  test_sets: []   # such as [{name: test, src: test.en, ref: [paraphrased=test.p.de]}]

  languages: {}   # {src-lang: en, tgt-lang: de}, for a multilingual model
  decoding: {}    # options of decode, such as {endpoint: http://localhost:8000/v1}
  glossary: []    # The system carries these two.
  memory: []
  nbest: 50
  forward: []     # more features, as [NAME=]MODEL
  backward: []
  lm: []
  quality: []     # and as [NAME=]METRIC
  consensus_by: []
  consensus: false
  metric: bleu
  method: smooth  # The paper uses mert, whose result depends on its seed.
  tuning: {}      # options of `rerank tune`, such as {ablate: true}
  compute: {}
  model_resources: {gpus: 1, cpus: 4, memory: 16Gi}
  kubernetes: {}

  assets: {glossary: "${glossary}", memory: "${memory}"}
  sets:
    - {name: dev, src: "${dev}", ref: ["${tune_on}", "${standard}", "${also_score}"]}
    - ${test_sets}
  rerankers: [{prefix: "", goal: chosen}]
  goals:
    chosen: {ref: "${tune_on}", length-from: "${standard}"}

defaults:
  kubernetes: ${kubernetes}

steps:
  ${set.name}-nbest:
    for: {set: "${sets}"}
    command: decode
    options:
      - ${compute}
      - ${languages}
      - {model: "${model}", input: "${set.src}", nbest: "${nbest}", hold-out: "${set.ref}"}
      - ${assets}
      - ${decoding}
    resources: ${model_resources}
  ${set.name}-features:
    for: {set: "${sets}"}
    command: rerank features
    options:
      - ${compute}
      - nbest: ${steps.${set.name}-nbest}
        forward: ${forward}
        backward: ${backward}
        lm: ${lm}
        quality: ${quality}
        consensus-by: ${consensus_by}
        consensus: ${consensus}
    resources: ${model_resources}
  ${reranker.prefix}weights:
    for: {reranker: "${rerankers}"}
    command: rerank tune
    options:
      - {nbest: "${steps.dev-features}", metric: "${metric}", method: "${method}"}
      - ${tuning}
      - ${goals.${reranker.goal}}
  ${reranker.prefix}${set.name}-translations:
    for: {reranker: "${rerankers}", set: "${sets}"}
    command: rerank apply
    options: {nbest: "${steps.${set.name}-features}", weights: "${steps.${reranker.prefix}weights}"}
  ${set.name}-scores:
    for: {set: "${sets}"}
    command: score
    arguments:
      ${set.name} before: ${steps.${set.name}-nbest}
      ${set.name} tuned: ${steps.${set.name}-translations}
    options:
      src: ${set.src}
      ref: ${set.ref}
      baseline: ${set.name} before
      metric: ${metric}
      include: ${steps.weights}
    show: table.txt
  # A pipeline that extends this one may tune on candidates that no model can write again.
  ${reranker.prefix}system:
    for: {reranker: "${rerankers}"}
    command: rerank export
    options:
      - ${compute}
      - ${assets}
      - {weights: "${steps.${reranker.prefix}weights}", if-possible: true}
    resources: ${model_resources}
