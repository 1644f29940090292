extends: tune
description: >
  The paper's reranking experiment for an English-German model that you have: tuned on the orig-en
  half of newstest2018, and tested on newstest2019 with all four references.

parameters:
  data: ${env.PARATUNE_DATA}
  languages: {src-lang: en, tgt-lang: de}
  lm: {native: "${steps.native-lm}"}
  tuning: {folds: 5, allow-flawed: true}  # The paper picks by the weights alone.

  sgm: ${data}/wmt/sgm/newstest${set.year}-ende
  sets: [{name: dev, year: 2018}, {name: test, year: 2019}]
  standard: WMT=${steps.dev}
  paraphrased: WMT.p=${data}/paraphrased/wmt18-ende-wmtp.ref
  test_references:
    WMT: ${steps.test}
    AR: ${data}/paraphrased/wmt19-ende-ar.ref
    WMT.p: ${data}/paraphrased/wmt19-ende-wmtp.ref
    AR.p: ${data}/paraphrased/wmt19-ende-arp.ref
  held_out:
    exclude: ["${steps.dev}", "${steps.test}"]
    exclude-text: ["${paraphrased}", "${test_references}"]
  rerankers:
    - {prefix: bleu-, goal: bleu}
    - {prefix: bleup-, goal: bleup}
    - {prefix: held-, goal: held}
  shipped: held    # The reranker that becomes OUT/system.
  goals:
    # The first two are the paper's experiment, so their weights are kept whatever they gain.
    bleu: {ref: "${standard}", keep-weights: true}
    bleup: {ref: "${paraphrased}", keep-weights: true}
    held: {ref: "${paraphrased}", length-from: "${standard}"}
  systems:
    first-best: ${steps.${set}-nbest}
    opt-on-BLEU: ${steps.bleu-${set}-translations}
    opt-on-BLEUP: ${steps.bleup-${set}-translations}
    length-held BLEUP: ${steps.held-${set}-translations}

steps:
  ${set.name}:
    for: {set: "${sets}"}
    command: select
    options:
      - ${languages}
      - data: ${sgm}-src.en.sgm::${sgm}-ref.de.sgm
        subset: orig-en
  ${set.name}-nbest:
    for: {set: "${sets}"}
    command: decode
    options:
      - ${compute}
      - ${languages}
      - {model: "${model}", input: "${steps.${set.name}}", nbest: "${nbest}"}
      - ${decoding}
    resources: ${model_resources}
  native-lm:
    command: lm
    options:
      - ${languages}
      - ${held_out}
      - text: ${data}/mono/leipzig-news2020.de

  ${reranker.prefix}system: null
  system:
    command: rerank export
    options: ["${compute}", {weights: "${steps.${shipped}-weights}", if-possible: true}]
    resources: ${model_resources}

  ${set.name}-scores: null
  ${set}-scores:
    for: {set: [dev]}
    command: score
    arguments: ${systems}
    options: {src: "${steps.dev}", ref: ["${standard}", "${paraphrased}"], baseline: opt-on-BLEU}
  against-first-best:
    for: {set: [test]}
    command: score
    arguments: ${systems}
    options: {src: "${steps.test}", ref: "${test_references}", baseline: first-best}
  results:
    for: {set: [test]}
    command: score
    arguments: ${systems}
    options:
      src: ${steps.test}
      ref: ${test_references}
      baseline: opt-on-BLEU
      dev-scores: ${steps.dev-scores}
      include:
        opt-on-BLEU: ${steps.bleu-weights}
        opt-on-BLEUP: ${steps.bleup-weights}
        length-held BLEUP: ${steps.held-weights}
    show: table.txt
