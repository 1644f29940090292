description: >
  Chooses among WMT23's submissions with rerankers that are tuned on BLEU, on COMET and on experts'
  ratings, and compares their cross-validated picks with the best single system. Every metric score
  is a published one, so no model runs. It needs the data from `paratune fetch wmt23`.

parameters:
  data: ${env.PARATUNE_DATA}
  pair: en-de
  reference: refA   # The published BLEU and COMET are against this reference.
  protocol: mqm     # It names the kind of ratings. Most of WMT23's pairs have only da-sqm.
  method: smooth
  seed: 1           # It deals the documents into folds.
  kubernetes: {}

  folder: ${data}/wmt23
  source: ${folder}/sources/${pair}.txt
  ratings: ${folder}/human-scores/${pair}.${protocol}.seg.score
  published: ${folder}/metric-scores/${pair}
  # These outputs are references, such as refB and ref-C, so they are no candidates.
  humans: ["${reference}", "ref?", "ref[!a-z]*", "*_ref"]
  estimates:
    CometKiwi: ${published}/CometKiwi-src.seg.score
    MetricX-23-QE: ${published}/MetricX-23-QE-src.seg.score
    cometoid22: ${published}/cometoid22-wmt22-src.seg.score
    prismSrc: ${published}/prismSrc-src.seg.score
  bleu: sentence-BLEU=${published}/BLEU-${reference}.seg.score
  comet: COMET=${published}/COMET-${reference}.seg.score
  # The experiment compares what each target teaches, so no check or baseline overrules the weights.
  tuning:
    nbest: ${steps.features}
    method: ${method}
    folds: 5
    seed: ${seed}
    allow-flawed: true
    keep-weights: true

  # As a system, the output of `rerank tune` stands for its cross-validated picks.
  rerankers:
    tuned on BLEU: ${steps.on-bleu}
    tuned on COMET: ${steps.on-comet}
    tuned on ratings: ${steps.on-ratings}

defaults:
  kubernetes: ${kubernetes}

steps:
  pool:
    command: rerank pool
    options:
      folder: ${folder}/system-outputs/${pair}
      skip: ${humans}
      rated-in: ${ratings}
      src: ${source}
      documents: ${folder}/documents/${pair}.docs
      consensus: true
      scores: ${estimates}
      by-system: true
  features:
    command: rerank features
    options: {nbest: "${steps.pool}"}
  on-bleu:
    command: rerank tune
    options: ["${tuning}", scores: "${bleu}"]
  on-comet:
    command: rerank tune
    options: ["${tuning}", scores: "${comet}"]
  on-ratings:
    command: rerank tune
    options: ["${tuning}", ratings: "${ratings}"]
    show: verdict.txt
  best-system:
    command: rerank apply
    options: {nbest: "${steps.features}", weights: "${steps.on-ratings}", best-system: true}
  against-bleu:
    command: score
    arguments: ${rerankers}
    options: {ratings: "${ratings}", baseline: tuned on BLEU}
  results:
    command: score
    arguments: [best system: "${steps.best-system}", "${rerankers}"]
    options:
      src: ${source}
      ref: ${reference}=${folder}/references/${pair}.${reference}.txt
      metric: chrf
      scores: ["${bleu}", "${comet}"]
      ratings: ${ratings}
      baseline: best system
      include: ${rerankers}
    show: table.txt
