#!/usr/bin/env bash
# Writes a feature table, a sweep folder and a model of each kind, with what the models give, to a new folder.
# Run it once for each new format version, and keep what that version has changed:
#   scripts/make_stored_fixtures.sh tests/fixtures/version4
set -euo pipefail
mkdir "$1" && cd "$1" && mkdir models expected

features=(--window 10s --features root_mean_square,kurtosis,band_centroid --label-from folder --quiet)
spanwise simulate -o archive --states healthy,softened --files 30 --sensors 1 --duration 10s --interval 240h --quiet
spanwise extract archive "${features[@]}" -o table.parquet
spanwise extract archive "${features[@]}" -o folder
spanwise extract archive/healthy "${features[@]}" -o healthy.parquet

keep() {
    spanwise "${@:2}" -o result --overwrite --quiet
    cp result/model "models/$1"
}
for model in knn svm forest bagging bayes; do
    keep $model classify table.parquet --model $model --param trees=3,depth=3 $([ $model = svm ] && echo --pca 0.9)
    spanwise predict models/$model table.parquet -o expected/$model.parquet --quiet
done
keep regression regress table.parquet --target band_centroid --inputs kurtosis --param trees=10
spanwise predict models/regression table.parquet -o expected/regression.parquet --quiet
for method in conditional nlrmc pca mahalanobis; do
    keep $method detect healthy.parquet --baseline 25 --method $method
    spanwise detect table.parquet --from models/$method -o result --overwrite --quiet
    cp result/novelty.parquet expected/$method.parquet
done
awk 'BEGIN { print "a,b,weekly"; for (i = 0; i < 140; i++) print sin(i) "," sin(i * i) "," (i % 7 ? "" : sin(3 * i)) }' >gappy.csv
keep gappy detect gappy.csv --baseline 120 --method nlrmc
spanwise detect gappy.csv --from models/gappy -o result --overwrite --quiet
cp result/novelty.parquet expected/gappy.parquet
spanwise simulate -o deck --states healthy,healthy,midspan_crack --files 25 --sensors 5 --rate 40 --duration 1min --interval 8d --quiet
cp deck/weather.csv .
spanwise modes deck -o modes.parquet --quiet
spanwise modes deck/healthy -o healthy.parquet --overwrite --quiet
keep tracker track healthy.parquet
mv result tracks
keep located detect tracks --baseline 46 --weather-table weather.csv --sensors deck/sensors.csv
spanwise track modes.parquet --from models/tracker -o tracks --overwrite --quiet
spanwise detect tracks --from models/located --weather-table weather.csv -o result --overwrite --quiet
cp result/novelty.parquet expected/located.parquet
cp result/locations.parquet expected/locations.parquet
spanwise spectra deck/healthy/2024-04-01* --kind stft --segment 64 --filter 0.5:8 --resample 20 --detrend -o spectra.parquet --quiet
rm -r deck tracks archive result healthy.parquet folder/_locks
