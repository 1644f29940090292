extends: newstest
description: >
  Chooses, segment by segment, among all English-German submissions to WMT. The first-best is the
  one that agrees most with the others. It needs the data from `paratune fetch newstest-all`.

parameters:
  forward: {forward: "hf:google-t5/t5-small"}
  backward: {backward: "hf:google/flan-t5-small"}
  lm:
    native: ${steps.native-lm}
    newstest: ${steps.newstest-lm}
  # The test year has other systems, so the dev year's best one could not stand in for the weights.
  tuning: {folds: 5, allow-flawed: true, keep-weights: true}
  model_resources: {gpus: 1, cpus: 1, memory: 8Gi}

  wmt18: ${data}/systems/wmt18/newstest2018
  wmt19: ${data}/systems/wmt19/newstest2019
  submissions:
    dev:
      JHU: ${wmt18}.JHU.5703.en-de
      KIT: ${wmt18}.KIT.5486.en-de
      LMU-nmt: ${wmt18}.LMU-nmt.5741.en-de
      LMU-unsup: ${wmt18}.LMU-unsup.5651.en-de
      Microsoft-Marian: ${wmt18}.Microsoft-Marian.5691.en-de
      MMT-production-system: ${wmt18}.MMT-production-system.5594.en-de
      NTT: ${wmt18}.NTT.5667.en-de
      online-A: ${wmt18}.online-A.0.en-de
      online-B: ${wmt18}.online-B.0.en-de
      online-F: ${wmt18}.online-F.0.en-de
      online-G: ${wmt18}.online-G.0.en-de
      online-Y: ${wmt18}.online-Y.0.en-de
      online-Z: ${wmt18}.online-Z.0.en-de
      RWTH-UNSUPER: ${wmt18}.RWTH-UNSUPER.5484.en-de
      UCAM: ${wmt18}.UCAM.5585.en-de
      uedin: ${wmt18}.uedin.5770.en-de
    test:
      dfki-nmt: ${wmt19}.dfki-nmt.6479.en-de
      en_de_task: ${wmt19}.en_de_task.6790.en-de
      eTranslation: ${wmt19}.eTranslation.6823.en-de
      Facebook_FAIR: ${wmt19}.Facebook_FAIR.6862.en-de
      Helsinki-NLP: ${wmt19}.Helsinki-NLP.6820.en-de
      JHU: ${wmt19}.JHU.6819.en-de
      lmu-ctx-tf-single-en-de: ${wmt19}.lmu-ctx-tf-single-en-de.6981.en-de
      Microsoft-WMT19-document-level: ${wmt19}.Microsoft-WMT19-document-level.6808.en-de
      Microsoft-WMT19-sentence-level: ${wmt19}.Microsoft-WMT19-sentence-level.6785.en-de
      Microsoft-WMT19-sentence_document: ${wmt19}.Microsoft-WMT19-sentence_document.6974.en-de
      MLLP-UPV: ${wmt19}.MLLP-UPV.6651.en-de
      MSRA.MADL: ${wmt19}.MSRA.MADL.6926.en-de
      NEU: ${wmt19}.NEU.6763.en-de
      online-A: ${wmt19}.online-A.0.en-de
      online-B: ${wmt19}.online-B.0.en-de
      online-G: ${wmt19}.online-G.0.en-de
      online-X: ${wmt19}.online-X.0.en-de
      online-Y: ${wmt19}.online-Y.0.en-de
      PROMT_NMT_EN-DE: ${wmt19}.PROMT_NMT_EN-DE.6674.en-de
      TartuNLP-c: ${wmt19}.TartuNLP-c.6508.en-de
      UCAM: ${wmt19}.UCAM.6731.en-de
      UdS-DFKI: ${wmt19}.UdS-DFKI.6871.en-de

steps:
  system: null  # The submissions are files, so there is no model to ship.
  ${set.name}-nbest:
    for: {set: "${sets}"}
    command: rerank pool
    arguments: ${submissions.${set.name}}
    options: ["${languages}", {src: "${sgm}-src.en.sgm", subset: orig-en, consensus: true}]
  # Much of the German in these earlier test sets is translated, so this models translationese.
  newstest-lm:
    command: lm
    options:
      - ${languages}
      - ${held_out}
      - text:
          - ${data}/wmt/txt/newstest2010-ende.de
          - ${data}/wmt/txt/newstest2011-ende.de
          - ${data}/wmt/txt/newstest2012-ende.de
          - ${data}/wmt/txt/newstest2013-ende.de
          - ${data}/wmt/txt/newstest2014-ende.de
          - ${data}/wmt/txt/newstest2015-ende.de
          - ${data}/wmt/txt/newstest2016-ende.de
          - ${data}/wmt/txt/newstest2017-ende.de
