description: >
  Translates a dev text with several engines, learns which to trust from ratings or a reference, and
  exports them as one system, in OUT/system. With neither, it stops at the pages for raters, in
  OUT/study. Give their files to `human analyse`, and run this again with its output as `ratings`.

# A parameter without a value must be set.
parameters:
  # A list of models, or a mapping from names to models. One with options of `decode` is a mapping:
  # {model: "openai:NAME", endpoint: URL, key-variable: VARIABLE, secrets: [SECRET], prompt: TEXT}
  engines:
  dev:            # the source text
  ratings: []     # tables of people's ratings of the engines' translations, by the engines' names
  tune_on: []     # or else the reference to tune on, as [NAME[@SUBSET]=]PATH
  standard: []    # the usual reference, even if it is tune_on: BLEU and chrF keep to its length
  also_score: []  # the dev text's other references

  languages: {}   # {src-lang: en, tgt-lang: de}, which an LLM or a multilingual model needs
  documents: []   # a file with each line's document
  glossary: []
  memory: []
  quality: []     # quality estimates, as [NAME=]METRIC
  judge: []       # {model: "judge:NAME", endpoint: URL, key-variable: VARIABLE, secrets: [SECRET]}
  prices: {}      # for each engine and any judge: {local: 0, gpt: 2.5/input+10/output, judge: 0}
  margin: []      # Keep the cheapest set of engines that is within this of the best.
  metric: []      # for a reference; the default is bleu
  study: {items: 150}  # options of `human export`, for one round
  decoding: {}    # options of every engine's `decode`
  tuning: {}      # options of `rerank tune`
  scoring: {}     # options of `score`
  compute: {}
  resources:
    local: {gpus: 1, cpus: 4, memory: 16Gi}
    server: {cpus: 1, memory: 2Gi}
  kubernetes: {}

  goal: ["${ratings}", "${tune_on}"]
  references: ["${tune_on}", "${standard}", "${also_score}"]
  assets: {glossary: "${glossary}", memory: "${memory}"}
  text: {src: "${dev}", documents: "${documents}"}

defaults:
  kubernetes: ${kubernetes}

steps:
  engine-${engine.id}:
    for: {engine: {models: "${engines}"}}
    as: ${engine.name}
    command: decode
    options:
      - ${compute}
      - ${languages}
      - ${assets}
      - {model: "${engine.model}", input: "${dev}", hold-out: "${references}", allow-gaps: true}
      - ${decoding}
      - ${engine.options}
    resources: ${resources.${engine.place}}
    kubernetes: ${engine.kubernetes}
  study:
    unless: ${goal}
    command: human export
    arguments: ${steps.engine-*}
    options: ["${languages}", "${text}", {protocol: esa}, "${study}"]
  pool:
    command: rerank pool
    arguments: ${steps.engine-*}
    options: ["${languages}", "${text}", {glossary: "${glossary}", consensus: true, by-system: true}]
  estimates:
    if: ${quality}
    command: rerank features
    options: ["${compute}", {nbest: "${steps.pool}", quality: "${quality}"}]
    resources: ${resources.local}
  judged:
    for: {judge: {models: "${judge}"}}
    command: rerank features
    options:
      - nbest: ${steps.estimates|pool}
        quality: judge=${judge.model}
        glossary: ${glossary}
        allow-gaps: true
      - ${judge.options}
    resources: ${resources.server}
    kubernetes: ${judge.kubernetes}
  weights:
    if: ${goal}
    command: rerank tune
    options:
      - nbest: ${steps.judged|estimates|pool}
        ratings: ${ratings}
        ref: ${tune_on}
        length-from: ${standard}
        metric: ${metric}
        price: ${prices}
        margin: ${margin}
        method: smooth
        folds: 5
      - ${tuning}
    show: verdict.txt
  # As a system, the output of `rerank tune` stands for its cross-validated picks.
  report:
    if: ${goal}
    command: score
    arguments: ["${steps.engine-*}", combined: "${steps.weights}"]
    options:
      - ${text}
      - ref: ${references}
        ratings: ${ratings}
        metric: ${metric}
        against-best: true
        include: combined=${steps.weights}
      - ${scoring}
    show: table.txt
  system:
    if: ${goal}
    command: rerank export
    options: ["${compute}", "${assets}", {weights: "${steps.weights}"}]
    resources: ${resources.local}
