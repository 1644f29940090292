description: >
  Tests the paper's claim. It chooses among seven WMT20 systems with rerankers that are tuned on
  BLEU, on BLEUP and on ratings, and experts' MQM ratings judge the cross-validated picks. No model
  runs. It needs the data from `paratune fetch wmt20`.

parameters:
  data: ${env.PARATUNE_DATA}
  seeds: [1, 2, 3]   # Each deals the documents into other folds.
  method: smooth
  kubernetes: {}

  folder: ${data}/rated/wmt20-en-de
  ratings: ${folder}/ratings.csv
  standard: standard=${folder}/references/standard.txt
  paraphrased: paraphrased=${folder}/references/paraphrased.txt
  estimates:
    COMET-QE: ${folder}/scores/COMET-QE.csv
    Prism-src: ${folder}/scores/Prism-src.csv
  goals:
    bleu: {ref: "${standard}"}
    bleup: {ref: "${paraphrased}"}
    held: {ref: "${paraphrased}", length-from: "${standard}"}
    ratings: {ratings: "${ratings}"}

defaults:
  kubernetes: ${kubernetes}

steps:
  pool:
    command: rerank pool
    options:
      folder: ${folder}/systems
      src: ${folder}/source.txt
      documents: ${folder}/documents.tsv
      src-lang: en
      tgt-lang: de
      consensus: true
      scores: ${estimates}
      by-system: true
  features:
    command: rerank features
    options: {nbest: "${steps.pool}"}
  # The experiment compares what each target teaches, so no check or baseline overrules the weights.
  on-${goal}-${seed}:
    for: {goal: [bleu, bleup, held, ratings], seed: "${seeds}"}
    command: rerank tune
    options:
      - ${goals.${goal}}
      - nbest: ${steps.features}
        method: ${method}
        folds: 5
        seed: ${seed}
        allow-flawed: true
        keep-weights: true
  best-system-${seed}:
    for: {seed: "${seeds}"}
    command: rerank apply
    options: {nbest: "${steps.features}", weights: "${steps.on-ratings-${seed}}", best-system: true}
  # As a system, the output of `rerank tune` stands for its cross-validated picks.
  results-${seed}:
    for: {seed: "${seeds}"}
    command: score
    arguments:
      tuned on BLEU: ${steps.on-bleu-${seed}}
      tuned on BLEUP: ${steps.on-bleup-${seed}}
      tuned on length-held BLEUP: ${steps.on-held-${seed}}
      tuned on ratings: ${steps.on-ratings-${seed}}
      best system: ${steps.best-system-${seed}}
    options:
      src: ${folder}/source.txt
      ref: ["${standard}", "${paraphrased}"]
      ratings: ${ratings}
      baseline: tuned on BLEU
    show: table.txt
  against-best-${seed}:
    for: {seed: "${seeds}"}
    command: score
    arguments:
      tuned on ratings: ${steps.on-ratings-${seed}}
      best system: ${steps.best-system-${seed}}
    options: {ratings: "${ratings}", baseline: best system}
    show: table.txt
