"""What common tools write beside the measurements. Nothing else in `io` knows of a tool.

Patterns match the `key` of a heading, and a space in a pattern is optional.
"""

import re

from gpucore.data.inputs.headings import any_of
from gpucore.data.inputs.headings import key as key
from gpucore.data.inputs.lengths import DISTANCES as DISTANCES

_ID = re.compile(r"(?i:(.*[^a-z])?id)|.*[a-z]I[Dd]")

# Columns that may name the rows.
SYMBOLS = any_of(
    r"(gene |hgnc |hugo |mgi )?symbols?|(external )?gene (short )?names?|feature name|(pg )?genes"
)
NAMES = any_of(
    SYMBOLS.pattern,
    r"(.*\b)?(id|name)|(sample|gene|probe( set)?|transcript|otu|asv)( id)?|protein (ids|groups?)"
    r"|id ref|entrez.*|pid|features|date|year|index",
)
ROW_NUMBERS = any_of(r"unnamed 0|x|1|index|id|row|(s |sr |serial )?(no|number)")

# Columns that describe the variable in their row.
ANNOTATIONS = any_of(
    # featureCounts, BED, HOMER, salmon, kallisto, RSEM, Cufflinks, BioMart
    r"chr(om(osome)?)?( name)?|seqnames|(chrom|gene|tx|transcript)? (start|end|stop)( pos(ition)?)?"
    r"( bp)?|pos(ition)?|bp|strand|width|tss|locus|copies|(gene |effective |eff |transcript |exon"
    r"(ic)? |seq(uence)? )?len(gth)?s?|(gene )?gc( content)?",
    # MaxQuant, DIA-NN, FragPipe, Proteome Discoverer
    r"(razor )?(unique |combined total )?peptides|peptide counts.*|number of .*|mol weight.*|mw kda"
    r"|(unique )?(razor )?(sequence )?coverage|score|pep|intensity|ibaq( peptides)?|ms ms count"
    r"|reverse|(potential )?contaminant|psms|aas|calc pi|(protein|top peptide) probability"
    r"|n (proteotypic )?sequences|proteotypic|(precursor )?charges?|mass"
    r"|(row )?(m z|retention time)",
    # identifiers that are numbers, MetaPhlAn, QIIME, Cluster 3.0
    r"entrez( gene)?( id)?|gene id|(ncbi )?tax(onomy)? id|taxonomy|confidence|gweight|gorder",
)
# The same where variables are in columns: mothur's shared files and PLINK's raw files.
_LEADING = (("label", "group", "numotus"), ("fid", "iid", "pat", "mat", "sex", "phenotype"))

# Figures computed from the samples, by Excel, DESeq2, edgeR or limma. The doubtful ones are also
# names of samples, and count only next to a sure one.
STATISTICS = any_of(
    r"(base )?mean|average|avg|ave expr|median|st dev|std( dev| err(or)?)?|variance"
    r"|standard (deviation|error)|log (2|10)? (fc|fold change|ratio)|fold change|lfc( se)?|log cpm"
    r"|(adj )?[pq] val(ue)?|p adj(ust(ed)?)?|fdr|t test|stat|dispersion"
)
DOUBTFUL = any_of(r"sd|sem?|cv|var|min(imum)?|max(imum)?|sum|total|fc|lr|rank|[bfnptz]")

# Kinds of measurement. One sample under two of them must not be read as two samples.
UNITS = any_of(
    r"(max )?(lfq )?intensity|ibaq|abundances?|quantity|(read |expected |spectral )?counts?"
    r"|num reads|[fr]pkm|[tcr]pm"
)
MEASURES = any_of(
    UNITS.pattern,
    STATISTICS.pattern,
    r"raw|corrected|norm(ali[sz]ed)?|length|peptides|cov|num|frac|signal",
)

# Mass spectrometry writes 0 for a protein that it did not see.
INTENSITIES = any_of(r"(max )?(lfq )?intensity|ibaq")
# The counts among the columns of one sample's file: salmon, kallisto, RSEM and GDC.
COUNTS = any_of(r"num reads|(est |expected |raw |read )?counts?|unstranded")
# Columns in which MaxQuant marks with + the rows that are no proteins of the sample.
DECOY_MARKS = any_of(r"reverse|(potential )?contaminant|only identified by site")

# Tables of gene sets: clusterProfiler, msigdbr, BioMart and topGO. Of terms, the first decides.
GENES = any_of(
    SYMBOLS.pattern,
    r"(ensembl |entrez |ncbi )?(gene|protein)s?( stable)?( ids?)?|entrez( id)?|members?|targets?",
)
TERMS = (
    any_of(r"term|(gene )?set( name)?|gs name|pathway( name)?|go term name"),
    any_of(r"(go |term |pathway )(term )?(ids?|name|accession)|go( terms?)?|tf|regulator|source"),
)

# Rows that are no variables: HTSeq, STAR, featureCounts, HUMAnN and MetaPhlAn, and the
# decoys and contaminants of MaxQuant and FragPipe.
# This pattern finds the names as they are written, each on a line.
SUMMARY_ROWS = re.compile(
    r"\n(_*(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)|Unassigned_[A-Z]\w+"
    r"|(?:REV__|CON__|rev_sp\||contam_sp\|).*"
    r"|UN(?:MAPPED|INTEGRATED|GROUPED)(?:\|.*)?|UNKNOWN|UNCLASSIFIED)(?=\n)"
)
# Rows just below the header that describe the samples, even if they hold numbers.
CLASS_ROWS = any_of(
    r"(sample )?(group|class|condition|batch|label|treatment|type)s?|eweight|eorder"
)

# Edge lists: Gephi, Cytoscape, SNAP, STRING, BioGRID, WGCNA, GENIE3. The headings of the two ends
# differ only by one of these pairs.
ENDS = (
    ("source", "target"), ("from", "to"), ("src", "dst"), ("tf", "target"), ("regulator", "target"),
    ("regulatory", "target"), ("bait", "prey"), ("1", "2"), ("a", "b"),
)  # fmt: skip
NODES = any_of("source|target|from|src|tf|regulator|bait|node|vertex|protein|interactor")
WEIGHTS = (
    any_of(r"(edge )?weights?"),
    any_of(r"combined score"),
    any_of(r"score|similarity|confidence|importance|strength|cor(r|relation)?"),
)
NOT_WEIGHTS = any_of(
    r"(edge |row |su|pm|pubmed |.*interaction )?ids?|index|no|row|unnamed 0|key|label|type"
    r"|interaction|time( stamp)?|date|year|layer"
)


def is_id_heading(heading: str) -> bool:
    """Tell headings such as 'id', 'Entrez ID' and 'SampleID' from 'lipid' and 'BID'."""
    return heading.endswith(("d", "D")) and _ID.fullmatch(heading) is not None


def is_name_heading(heading: str) -> bool:
    """Tell whether a column under this heading likely holds names, even if they are numbers."""
    if not heading or heading[-1].isdigit():  # as the names of most samples and genes end
        return heading.lower() in ("", "unnamed: 0")
    return is_id_heading(heading) or bool(NAMES.fullmatch(key(heading)))


def leading(keys: list[str]) -> tuple[str, ...]:
    """Return the known columns that start a table of samples in rows. The second has the names."""
    return next((known for known in _LEADING if tuple(keys[: len(known)]) == known), ())


def has_features(keys: list[str], by_rows: bool) -> bool:
    """Tell whether rows are genes or the like. Otherwise, Length may well be a variable."""
    return by_rows or {"chr", "start", "end"} <= set(keys) or "basemean" in keys
