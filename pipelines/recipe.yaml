description: The recipe of Freitag et al. (2020), from a raw corpus to their Table 2.

# A parameter without a value must be set, with --set or in a file that extends this one.
parameters:
  src: en
  tgt: de
  bitext:              # the noisy corpora
  trusted:             # a clean corpus in the wanted domain, for CDS
  finetuning: ${trusted}
  mono:                # native text in the target language
  source_text: ${steps.selected}   # forward-translated for the translationese LM
  dev:
  test:
  dev_second:          # the second reference, as NAME[@SUBSET]=PATH
  test_second:
  further_references: []           # more references for the test set
  second_system: opt-on-BLEUP      # the name of the reranker that is tuned on it

  vocab_size: 32000
  keep: 0.7
  nbest: 50
  lm_order: 5
  method: smooth       # How the rerankers are tuned. The paper uses mert.
  # Tuning on the second reference keeps to the length of this one. With [], length is free.
  length_from: standard=${steps.dev}
  shipped: finetuned   # Which reranker becomes OUT/system: finetuned, or ensemble.
  reverse_data: ${steps.selected-ids}
  forward_models:
    - ${steps.bitext}
    - ${steps.cds}
    - ${steps.bt}
    - ${steps.finetuned}
    - ${steps.second-finetuned}
  backward_models:
    - ${steps.reverse}
    - ${steps.reverse-finetuned}

  # Options for whole groups of steps.
  compute: {}          # for every step that runs a model: engine, precision
  langid: {}
  training: {preset: big}
  bitext_training: {}  # This and the next four override `training`.
  reverse_training: {}
  cds_training: {}
  bt_training: {}
  second_training: {}
  tuning: {}           # for the finetune steps
  # A fine-tuned model must beat its start on this. With [], its last step is kept regardless.
  finetuning_dev: ${steps.dev}
  backtranslation: {}
  forward_translation: {}
  lm: {}
  reranking: {}        # for both `rerank tune` steps

  shards: 1            # for CDS, back-translation and forward translation
  encoding_shards: 1
  feature_shards: 1
  resources: {cpus: 1, memory: 2Gi}
  model_resources: {gpus: 1, cpus: 4, memory: 16Gi}
  training_resources: ${model_resources}
  feature_resources: ${model_resources}
  lm_resources: ${resources}
  kubernetes: {}

  # Shared by the steps below.
  languages:
    src-lang: ${src}
    tgt-lang: ${tgt}
  held_out:
    exclude: ["${steps.dev}", "${steps.test}"]
    exclude-text: ["${dev_second}", "${test_second}", "${further_references}"]
  # A line that a model cannot translate lowers its score, and does not end the experiment.
  every_decoding: ["${compute}", {allow-gaps: true}]
  every_finetuning:
    - ${held_out}
    - ${compute}
    - {data: "${finetuning}", dev: "${finetuning_dev}"}
    - ${tuning}
  every_training:
    - ${languages}
    - ${held_out}
    - {dev: "${steps.dev}", vocab: "${steps.vocab}"}
    - ${compute}
    - ${training}
  test_systems:
    bitext: ${steps.bitext-test}
    + CDS: ${steps.cds-test}
    + BT: ${steps.bt-test}
    + fine-tuning: ${steps.finetuned-test}
    ensemble of 4: ${steps.ensemble-test}
    opt-on-BLEU: ${steps.ensemble-test-reranked}
    ${second_system}: ${steps.finetuned-test-reranked}

defaults:
  resources: ${resources}
  kubernetes: ${kubernetes}

steps:
  dev:
    command: select
    options: ["${languages}", data: "${dev}"]
  test:
    command: select
    options: ["${languages}", data: "${test}"]

  clean:
    command: clean
    options: ["${languages}", "${held_out}", "${langid}", data: "${bitext}"]
  vocab:
    command: vocab
    options: ["${languages}", data: "${steps.clean}", size: "${vocab_size}"]
  # Each corpus is encoded once, on CPUs, for all the models that train on it.
  ${corpus}-ids:
    for: {corpus: [clean, selected, synthetic]}
    command: encode
    options: ["${languages}", {data: "${steps.${corpus}}", vocab: "${steps.vocab}"}]
    shards: ${encoding_shards}
  bitext:
    command: train
    options: ["${every_training}", data: "${steps.clean-ids}", "${bitext_training}"]
    resources: ${training_resources}

  # Contrastive data selection. It reads the raw corpora again, so that it counts by corpus.
  selector:
    command: finetune
    options:
      - ${held_out}
      - ${compute}
      - ${tuning}
      - {model: "${steps.bitext}", data: "${trusted}"}
    resources: ${model_resources}
  selected:
    command: clean
    options:
      - ${languages}
      - ${held_out}
      - ${langid}
      - ${compute}
      - data: ${bitext}
        base-model: ${steps.bitext}
        tuned-model: ${steps.selector}
        keep: ${keep}
    shards: ${shards}
    resources: ${model_resources}
  cds:
    command: train
    options: ["${every_training}", data: "${steps.selected-ids}", "${cds_training}"]
    resources: ${training_resources}

  # Back-translation.
  reverse:
    command: train
    options:
      - ${every_training}
      - {src-lang: "${tgt}", tgt-lang: "${src}", data: "${reverse_data}"}
      - ${reverse_training}
    resources: ${training_resources}
  reverse-finetuned:
    command: finetune
    options: ["${every_finetuning}", model: "${steps.reverse}"]
    resources: ${model_resources}
  synthetic:
    command: backtranslate
    options:
      - ${held_out}
      - ${langid}
      - ${compute}
      - {model: "${steps.reverse-finetuned}", mono: "${mono}"}
      - ${backtranslation}
    shards: ${shards}
    resources: ${model_resources}
  ${model.name}:
    for:
      model: [{name: bt, seed: 1}, {name: second, seed: 2}]
    command: train
    options:
      - ${every_training}
      - {data: ["${steps.selected-ids}", "${steps.synthetic-ids}"], seed: "${model.seed}"}
      - ${${model.name}_training}
    resources: ${training_resources}

  # Fine-tuning.
  finetuned:
    command: finetune
    options: ["${every_finetuning}", model: "${steps.bt}"]
    resources: ${model_resources}
  second-finetuned:
    command: finetune
    options: ["${every_finetuning}", model: "${steps.second}"]
    resources: ${model_resources}

  # The reranker's two language models.
  native-lm:
    command: lm
    options: ["${languages}", "${held_out}", {text: "${mono}", order: "${lm_order}"}, "${lm}"]
    resources: ${lm_resources}
  translationese:
    command: backtranslate
    options:
      - ${held_out}
      - ${langid}
      - ${compute}
      - {model: "${steps.bitext}", mono: "${source_text}", forward: true}
      - ${forward_translation}
    shards: ${shards}
    resources: ${model_resources}
  translationese-lm:
    command: lm
    options:
      - ${languages}
      - ${held_out}
      - {text: "${steps.translationese}", order: "${lm_order}"}
      - ${lm}
    resources: ${lm_resources}

  # Translations of the dev and test sets. An n-best list also serves as its first candidates.
  ${system}-${set}:
    for: {system: [bitext, cds, bt], set: [dev, test]}
    command: decode
    options: ["${every_decoding}", model: "${steps.${system}}", input: "${steps.${set}}"]
    resources: ${model_resources}
  finetuned-${set}:
    for: {set: [dev, test]}
    command: decode
    options:
      - ${every_decoding}
      - {model: "${steps.finetuned}", input: "${steps.${set}}", nbest: "${nbest}"}
    resources: ${model_resources}
  ensemble-${set}:
    for: {set: [dev, test]}
    command: decode
    options:
      - ${every_decoding}
      - model: ["${steps.cds}", "${steps.bt}", "${steps.finetuned}", "${steps.second-finetuned}"]
        input: ${steps.${set}}
        nbest: ${nbest}
    resources: ${model_resources}

  # Reranking: the ensemble is tuned on the standard reference, the single model on the second.
  ${list}-${set}-features:
    for: {list: [ensemble, finetuned], set: [dev, test]}
    command: rerank features
    options:
      - ${compute}
      - nbest: ${steps.${list}-${set}}
        forward: ${forward_models}
        backward: ${backward_models}
        lm: ["${steps.native-lm}", "${steps.translationese-lm}"]
    shards: ${feature_shards}
    resources: ${feature_resources}
  ensemble-weights:
    command: rerank tune
    options:
      - {nbest: "${steps.ensemble-dev-features}", ref: "standard=${steps.dev}", method: "${method}"}
      - ${reranking}
  finetuned-weights:
    command: rerank tune
    options:
      - {nbest: "${steps.finetuned-dev-features}", ref: "${dev_second}", method: "${method}"}
      - {length-from: "${length_from}"}
      - ${reranking}
  ${list}-${set}-reranked:
    for: {list: [ensemble, finetuned], set: [dev, test]}
    command: rerank apply
    options: {nbest: "${steps.${list}-${set}-features}", weights: "${steps.${list}-weights}"}
  # A pipeline that extends this one may tune on candidates that no model can write again.
  system:
    command: rerank export
    options: ["${compute}", {weights: "${steps.${shipped}-weights}", if-possible: true}]
    resources: ${feature_resources}

  dev-scores:
    command: score
    arguments:
      bitext: ${steps.bitext-dev}
      + CDS: ${steps.cds-dev}
      + BT: ${steps.bt-dev}
      + fine-tuning: ${steps.finetuned-dev}
      ensemble of 4: ${steps.ensemble-dev}
      opt-on-BLEU: ${steps.ensemble-dev-reranked}
      ${second_system}: ${steps.finetuned-dev-reranked}
    options:
      src: ${steps.dev}
      tgt-lang: ${tgt}
      ref: ["standard=${steps.dev}", "${dev_second}"]
  results:
    command: score
    arguments: ${test_systems}
    options:
      src: ${steps.test}
      tgt-lang: ${tgt}
      ref: ["standard=${steps.test}", "${test_second}", "${further_references}"]
      baseline: opt-on-BLEU
      dev-scores: ${steps.dev-scores}
      include:
        bitext after CDS: ${steps.selected}
        back-translation: ${steps.synthetic}
        bitext: ${steps.bitext}
        + CDS: ${steps.cds}
        + BT: ${steps.bt}
        + fine-tuning: ${steps.finetuned}
        reverse: ${steps.reverse}
        opt-on-BLEU: ${steps.ensemble-weights}
        ${second_system}: ${steps.finetuned-weights}
    show: table.txt
