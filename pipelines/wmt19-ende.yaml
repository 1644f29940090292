extends: recipe
description: >
  Freitag et al. (2020) in full, with their Tables 2 and 3. It needs a cluster of GPUs, and the
  data from `paratune fetch wmt19-all`.

parameters:
  data: ${env.PARATUNE_DATA}
  engine: auto
  # The paper tunes with MERT, leaves the length free, and keeps the weights whatever they gain.
  method: mert
  length_from: []
  reranking: {keep-weights: true}

  corpora: ${data}/train/wmt19-${src}-${tgt}
  bitext:
    - ${corpora}/europarl
    - ${corpora}/paracrawl
    - ${corpora}/commoncrawl
    - ${corpora}/news-commentary
    - ${corpora}/wikititles
    - ${corpora}/rapid
  trusted: ${corpora}/news-commentary
  finetuning:
    - ${trusted}
    - ${data}/wmt/txt/newstest2013-${src}${tgt}
    - ${data}/wmt/txt/newstest2015-${src}${tgt}
    - ${data}/wmt/txt/newstest2016-${src}${tgt}
    - ${data}/wmt/txt/newstest2017-${src}${tgt}
  mono:
    - ${data}/mono/newscrawl/news.2007.${tgt}.gz
    - ${data}/mono/newscrawl/news.2008.${tgt}.gz
    - ${data}/mono/newscrawl/news.2009.${tgt}.gz
    - ${data}/mono/newscrawl/news.2010.${tgt}.gz
    - ${data}/mono/newscrawl/news.2011.${tgt}.gz
    - ${data}/mono/newscrawl/news.2012.${tgt}.gz
    - ${data}/mono/newscrawl/news.2013.${tgt}.gz
    - ${data}/mono/newscrawl/news.2014.${tgt}.gz
    - ${data}/mono/newscrawl/news.2015.${tgt}.gz
    - ${data}/mono/newscrawl/news.2016.${tgt}.gz
    - ${data}/mono/newscrawl/news.2017.${tgt}.gz
    - ${data}/mono/newscrawl/news.2018.${tgt}.gz
  # The paper does not say how much English news it translated.
  source_text:
    - ${data}/mono/newscrawl/news.2016.${src}.gz
    - ${data}/mono/newscrawl/news.2017.${src}.gz
    - ${data}/mono/newscrawl/news.2018.${src}.gz

  sgm: ${data}/wmt/sgm/newstest
  dev: ${sgm}2018-${src}${tgt}-src.${src}.sgm::${sgm}2018-${src}${tgt}-ref.${tgt}.sgm
  test: ${sgm}2019-${src}${tgt}-src.${src}.sgm::${sgm}2019-${src}${tgt}-ref.${tgt}.sgm
  reverse_test: ${sgm}2019-${tgt}${src}-src.${tgt}.sgm::${sgm}2019-${tgt}${src}-ref.${src}.sgm
  dev_second: WMT.p@orig-${src}=${data}/paraphrased/wmt18-${src}${tgt}-wmtp.ref
  test_second: WMT.p@orig-${src}=${data}/paraphrased/wmt19-${src}${tgt}-wmtp.ref
  further_references:
    - AR@orig-${src}=${data}/paraphrased/wmt19-${src}${tgt}-ar.ref
    - AR.p@orig-${src}=${data}/paraphrased/wmt19-${src}${tgt}-arp.ref
  langid: {langid-model: "${data}/models/lid.176.ftz"}

  # The paper has 11 and 10 replicas of its CDS, back-translation and fine-tuned models, and does
  # not say how many of each.
  forward_models:
    - ${steps.cds}
    - ${steps.cds-seed-*}
    - ${steps.bt}
    - ${steps.second}
    - ${steps.bt-seed-*}
    - ${steps.finetuned}
    - ${steps.second-finetuned}
    - ${steps.finetuned-seed-*}
  backward_models:
    - ${steps.reverse}
    - ${steps.reverse-cds-seed-*}
    - ${steps.reverse-bt-seed-*}
    - ${steps.reverse-finetuned}
    - ${steps.reverse-finetuned-seed-*}

  compute: {engine: "${engine}"}
  # The paper gives the batch size, but not the number of updates.
  training: {preset: big, update-sentences: 32000, warmup: 2000, max-steps: 20000}
  finetuning_dev: []  # The paper fine-tunes for one epoch, and chooses no checkpoint.
  bt_training: {max-steps: 40000}
  second_training: ${bt_training}
  lm: {prune: 1, binary: true, memory: 48G}
  shards: 64
  encoding_shards: 16
  feature_shards: 4
  resources: {cpus: 2, memory: 16Gi, scratch: 100Gi}
  model_resources: {gpus: 1, cpus: 4, memory: 32Gi, scratch: 200Gi}
  training_resources: {gpus: 8, cpus: 16, memory: 128Gi, scratch: 200Gi}
  feature_resources: {gpus: 1, cpus: 4, memory: 64Gi, scratch: 200Gi}
  lm_resources: {cpus: 4, memory: 64Gi, scratch: 1000Gi}

  reversed: {src-lang: "${tgt}", tgt-lang: "${src}"}

steps:
  test:
    command: join
    options: ["${languages}", forward: "${test}", reverse: "${reverse_test}"]

  cds-seed-${n}:
    for: {n: [2, 3]}
    command: train
    options: ["${every_training}", {data: "${steps.selected-ids}", seed: "${n}"}, "${cds_training}"]
    resources: ${training_resources}
  bt-seed-${n}:
    for: {n: [3, 4]}
    command: train
    options:
      - ${every_training}
      - {data: ["${steps.selected-ids}", "${steps.synthetic-ids}"], seed: "${n}"}
      - ${bt_training}
    resources: ${training_resources}
  finetuned-seed-${n}:
    for: {n: [3, 4]}
    command: finetune
    options: ["${every_finetuning}", model: "${steps.bt-seed-${n}}"]
    resources: ${model_resources}

  reverse-cds-seed-${n}:
    for: {n: [2, 3]}
    command: train
    options:
      - ${every_training}
      - ${reversed}
      - {data: "${reverse_data}", seed: "${n}"}
      - ${reverse_training}
    resources: ${training_resources}
  # For this direction, the forward-translated news is back-translation.
  translationese-ids:
    command: encode
    options: ["${languages}", {data: "${steps.translationese}", vocab: "${steps.vocab}"}]
    shards: ${encoding_shards}
  reverse-bt-seed-${n}:
    for: {n: [1, 2, 3]}
    command: train
    options:
      - ${every_training}
      - ${reversed}
      - {data: ["${steps.selected-ids}", "${steps.translationese-ids}"], seed: "${n}"}
      - ${bt_training}
    resources: ${training_resources}
  reverse-finetuned-seed-${n}:
    for: {n: [1, 2, 3]}
    command: finetune
    options: ["${every_finetuning}", model: "${steps.reverse-bt-seed-${n}}"]
    resources: ${model_resources}

  table-3:
    command: score
    arguments: ${test_systems}
    options:
      src: ${steps.test}
      tgt-lang: ${tgt}
      ref: ["WMT@orig-${src}=${steps.test}", "${test_second}", "${further_references}"]
      baseline: opt-on-BLEU
    show: table.txt
